- hosts: all:!d
  gather_facts: false
  serial: [1, "70%"]
  vars: {word: own}
  tasks:
    - {set_fact: {leader: "{{ inventory_hostname }}"}, run_once: true}
    - debug: {msg: "{{ [word, leader, ansible_play_batch] }}"}
