# Failures, retries, blocks and batches. Both tools must print and count the same.
- hosts: a
  gather_facts: false
  vars: {file: "{{ scratch }}/made"}
  tasks:
    - shell: echo x >>{{ file }}; wc -l <{{ file }}
      register: tries
      until: tries.stdout | int == 2
      delay: 0
      notify: told
    - {shell: "echo x >>{{ file }}; exit 3", retries: 1, delay: 0, register: spent, ignore_errors: true}
    - {shell: "exit 1 creates={{ scratch }}/ma*", register: spared}
    - {shell: "exit 4", register: fine, failed_when: [fine.rc != 0, fine.rc != 4]}
    - {copy: {content: "x\nx\nx\nx\n", dest: "{{ file }}"}, register: same}
    - debug: {msg: "{{ [tries.attempts, spent.attempts, spent.rc, spared.rc, fine is failed, same.changed] }}"}
  handlers:
    - {name: told, debug: {msg: handled}}

- import_playbook: more/batches.yaml
  vars: {word: imported}

- hosts: all
  gather_facts: false
  tasks:
    - block:
        - block:
            - {fail: {msg: first}, when: "inventory_hostname in 'ab'", name: trip}
            - debug: {msg: body}
          always:
            - debug: {msg: inner always}
        - debug: {msg: after inner}
      rescue:
        - debug: {msg: "{{ ansible_failed_task.name }} {{ ansible_failed_result.msg }}"}
        - {assert: {that: inventory_hostname != "b"}}
      always:
        - debug: {msg: outer always}
    - debug: {msg: "{{ ansible_play_hosts }}"}
    - {debug: {msg: skipped by its tag}, tags: slow}
    - {debug: {msg: skipped unless asked for}, tags: [never, rare]}

- hosts: all
  gather_facts: false
  max_fail_percentage: 45
  tasks:
    - {fail: null, when: inventory_hostname == "a"}
    - debug: {msg: too few to stop}
    - {fail: null, when: inventory_hostname == "c"}
    - debug: {msg: not reached}

- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: not reached}
