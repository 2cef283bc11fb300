# All-reduce bandwidth among the AMD GPUs of each host, once for each algorithm.
#
#   invoke play --playbook playbooks/rccl_bandwidth.yaml --hosts 'mi300-[01-04]'
#
# It runs in a ROCm container, which is removed whatever happens, and writes one
# RCCLBandwidth_<machine>.csv for each host. `scope=cluster` measures across hosts.
- name: RCCL bandwidth
  hosts: all
  gather_facts: false # the check step gives them
  vars:
    gpus: 8
    min_size: 8
    max_size: 8G
    scope: host
    results: rccl-bandwidth
  tasks:
    - name: Make sure that the GPUs are there
      check:
        expect:
          gpus: "{{ gpus }}"

    - name: Make sure that they are idle
      assert:
        that: not facts.gpu_processes
        fail_msg: other processes are using the GPUs, and would spoil the figures

    - name: Measure
      bench:
        suite: rccl
        scope: "{{ scope }}"
        gpus: "{{ gpus }}"
        min_size: "{{ min_size }}"
        max_size: "{{ max_size }}"
        container: "{{ container | default(omit) }}" # another image, or `none`
        bin_dir: "{{ bin_dir | default(omit) }}" # where all_reduce_perf is, if not on the PATH
        min_busbw: "{{ min_busbw | default(omit) }}" # GB/s
        output_dir: "{{ results }}"
