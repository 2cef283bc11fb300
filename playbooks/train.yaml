# Set up, train, bring the results home and clean up: also after a failure, a timeout or Ctrl-C.
#
#   invoke play --playbook playbooks/train.yaml --hosts inventory/prod.yaml \
#       --extra-vars "command='python train.py --epochs 3'"
#
# What the job writes to the folder in $OUTPUT_DIR ends up in results/HOST/ here.
- name: Train
  hosts: all
  any_errors_fatal: true # a job on fewer hosts than planned is not the job that was asked for
  vars:
    command: python train.py
    workdir: ~/examples
    hours: 24
    output: "~/train-{{ stamp.stdout }}" # new for each run, so removing it can harm nothing else
  tasks:
    - name: Name this run
      shell: date +%Y%m%d-%H%M%S-$$
      run_once: true # all hosts get the first one's answer
      check_mode: false # it only reads, so a dry run may ask too
      changed_when: false
      register: stamp

    - block:
        - name: Copy the code and the environment
          setup:

        - name: Run the job
          launch:
            command: |
              export OUTPUT_DIR={{ output }}
              mkdir -p "$OUTPUT_DIR" || exit
              {{ command }}
            chdir: "{{ workdir }}"
            venv: "{{ venv | default(omit) }}"
          timeout: "{{ hours | float * 3600 }}"

      always:
        # A block of its own, so that a host whose results cannot be fetched keeps them and is still cleaned.
        - block:
            - name: Bring the results home
              fetch:
                src: "{{ output }}"
                dest: results
                missing_ok: true

            - name: Remove the results from the hosts
              shell: rm -rf {{ output }}
              removes: "{{ output }}"

          always:
            # Any file that the job made in the copied directories is kept and named.
            - name: Stop whatever still runs, and remove what was copied
              teardown:
                remove_dirs: true
