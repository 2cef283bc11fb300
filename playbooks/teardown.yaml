# Stop this project's jobs and remove the directories that setup created.
#
#   invoke play --playbook playbooks/teardown.yaml --hosts inventory/prod.yaml
#
# Files that were made on a host, such as checkpoints, are kept and named. To bring them home and then
# remove them too:  --extra-vars 'save=~/examples/out force=true'
- name: Tear down
  hosts: all
  vars:
    force: false
    remove_keys: false
  tasks:
    # A host that fails here leaves the play, so nothing is removed from it.
    - name: Save results
      fetch:
        src: "{{ save }}"
        dest: saved
        missing_ok: true
      when: save is defined

    - name: Stop jobs and remove directories
      teardown:
        remove_dirs: true
        remove_keys: "{{ remove_keys }}"
        force: "{{ force }}"
