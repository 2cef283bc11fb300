# An Ansible inventory, so one file serves both tools. Put your own hosts in place of these
# (.invalid names never resolve), then see what was understood:
#
#   invoke hosts --hosts inventory/prod.yaml
all:
  vars:
    # Whatever is left unset comes from your ssh_config, as it does for ssh.
    ansible_user: ubuntu
    # ansible_port: 2222
    # ansible_ssh_private_key_file: ~/.ssh/cluster
    # ansible_ssh_common_args: -J bastion.invalid
    # ansible_become: true

    # Ranks per host, for hostfiles and launch. Usually the number of GPUs.
    slots: 8

    # What setup copies, and what teardown --remove-dirs removes again.
    sync_dirs:
      # The same path here and on every host.
      sdk: /opt/poplar-sdk
      # ~ is your home here, and the login user's home on a host.
      venv: ~/venvs/train
      # A relative src starts at this file. dest names the directory itself, not its parent.
      examples: {src: ../examples, dest: ~/examples, exclude: [.git]}

  children:
    gpu:
      vars:
        # check fails a host that does not meet these.
        expect_gpus: 8
        expect_ib_ports: 8
        expect_memlock: unlimited
      hosts:
        # A range: gpu001 to gpu064.
        gpu[001:064].invalid:
