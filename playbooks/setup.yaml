# From "I can SSH in" to hosts that hold the inventory's sync_dirs and are fit for work.
#
#   invoke play --playbook playbooks/setup.yaml --hosts inventory/prod.yaml
#
# A second run changes nothing. Add --dry-run to see the plan first.
- name: Set up
  hosts: all
  gather_facts: false # the check step gives them
  vars:
    mesh: false # --extra-vars mesh=true lets the hosts log in to each other
    checksum: false # true compares contents, not only sizes and times
  tasks:
    - name: Install the key, copy the directories and verify them
      setup:
        mesh: "{{ mesh }}"
        checksum: "{{ checksum }}"

    # Fails hosts that miss an expectation of the inventory, such as `expect_gpus: 8`.
    - name: Look for odd hosts out
      check:
      tags: check

    - name: Say what there is to work with
      debug:
        msg: "{{ facts.os }}, {{ facts.gpus }} GPUs, {{ facts.ib_ports }} InfiniBand ports"
      tags: check
