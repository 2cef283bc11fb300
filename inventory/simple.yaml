# The short form, for those who do not use Ansible. Settings beside `hosts` apply to all of them.
user: ubuntu
slots: 8
sync_dirs:
  sdk: /opt/poplar-sdk

hosts:
  - gpu[01-04].invalid
  - name: spare
    address: spare.invalid
    port: 2222
    slots: 4
