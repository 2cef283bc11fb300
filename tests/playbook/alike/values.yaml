# Templates, variables and registered results. Both tools must print the same.
- hosts: a
  gather_facts: false
  vars_files: [more/vars.yaml]
  vars:
    numbers: [1, 2]
    nothing: null
    from_file: play
    from_flag: play
    from_inventory: play
    late: "{{ later | default('unset') }}"
    broken: "{{ nope }}"
    namespace: mine
  tasks:
    - debug:
        msg:
          - "{{ numbers }}"
          - "x{{ numbers }}{{ nothing }}{{ true }}"
          - "{{ '[1]' }}"
          - "{{ 'ab' | regex_replace('(a)', '\\1\\1') }}"
          - "{{ 'a b;c' | quote }}"
          - "{{ nope.deeper.still | default(3) }}"
          - "{{ broken | default('caught') }}"
          - "{{ numbers | map('string') | length }}"
          - "{{ {'a': {'b': 1}} | combine({'a': {'c': 2}}, recursive=true) | dict2items }}"
          - "{{ '5.10' is version('5.9', '>') }}"
          - "{{ 'gpu12' | regex_search('([0-9]+)', '\\1') }}"
          - "{{ groups.pair | map('extract', hostvars, 'rack') }}"
          - "{{ [from_file, from_flag, from_inventory, late, namespace, group_names, label] }}"
          - !unsafe "{{ raw }}"
    - set_fact: {later: now, from_flag: fact, from_file: fact}
    - debug: {msg: "{{ [late, from_flag, from_file] }}"}
      vars: {from_file: step}
    - set_fact: {squares: "{{ squares | default([]) + [item * item] }}"}
      loop: "{{ numbers }}"
    - shell: echo {{ index }}{{ word }}; test {{ word }} != b
      with_items: [[a, b], c, d]
      when: word != "c"
      loop_control: {loop_var: word, index_var: index}
      register: looped
      ignore_errors: true
    - shell: echo never
      loop: "{{ nope }}"
      when: nope is defined
      register: spared
    - shell: printf '%s\n\n' "$WHO $WHAT" "{{ '{{ 7 * 7 }}' }}" chdir=/
      environment: {WHO: "a b $(id)", WHAT: "{{ numbers[0] }}"}
      register: said
      changed_when: false
    - command: echo 'a  b' * ; $NOT_SET
      register: plain
    - debug:
        msg:
          - "{{ squares }}"
          - "{{ looped.results | map(attribute='stdout', default='-') }}"
          - "{{ [looped is failed, looped is changed, spared is skipped, said is changed] }}"
          - "{{ [said.stdout, said.stdout_lines, plain.stdout] }}"
