# Is this cluster what was paid for? Checks the hosts, the cables, each pair and then the whole.
#
#   invoke play --playbook playbooks/acceptance.yaml --hosts inventory/prod.yaml \
#       --extra-vars 'suite=nccl min_busbw=300'
#
# A host that fails a step is left out of the later ones, and the exit status is 2.
# On Ethernet, add --skip-tags fabric.
- name: Accept the cluster
  hosts: all
  vars:
    suite: iperf3 # or nccl, rccl, hccl, torch, or a custom suite's file
    results: acceptance # a folder on the controller
  tasks:
    - name: Compare the hosts with each other and with the inventory's expectations
      check:

    - name: Group the hosts by switch and look for cabling faults
      torsets:
        # `default(omit)` leaves an option unset unless its variable is given.
        topology_file: "{{ topology_file | default(omit) }}"
        output_dir: "{{ results }}/torsets"
      tags: fabric

    - name: Find slow hosts and links
      diagnose:
        suite: "{{ suite }}"
        config: "{{ config | default(omit) }}"
        output_dir: "{{ results }}/diagnose"
      tags: diagnose

    - tags: bench
      block:
        - name: Benchmark the hosts that are left
          bench:
            suite: "{{ suite }}"
            config: "{{ config | default(omit) }}"
            output_dir: "{{ results }}/bench"
          register: measured

        - name: Write the report, and hold the result to the floor
          report:
            log: "{{ measured.output_dir }}"
            min_busbw: "{{ min_busbw | default(omit) }}"
            output_dir: "{{ results }}/report"
          when: not ansible_check_mode # a dry run leaves nothing to report on
