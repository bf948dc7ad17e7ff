# Two hosts and one inline play. First store the SSH key:
#   kubectl create secret generic ssh-key --from-file=ssh-privatekey=PATH
# Nothing runs until you put in your own addresses and set deploy to true.
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: motd
spec:
  play: |
    - hosts: all
      become: true
      tasks:
      - name: Write the message of the day
        ansible.builtin.copy:
          dest: /etc/motd
          content: "{{ inventory_hostname }} belongs to {{ team }}\n"
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlane
metadata:
  name: rack-1
spec:
  deployStrategy:
    deploy: false
    rollout: {canary: 1, batchSize: 10, maxFailures: 0}
    checkSchedule: "0 3 * * *"
  roles:
    compute:
      services: [motd]
      nodeTemplate:
        ansibleUser: cloud-admin
        ansibleSSHPrivateKeySecret: ssh-key
        ansibleVars:
          team: compute
  nodes:
    compute-0: {role: compute, ansibleHost: 192.0.2.10}
    compute-1: {role: compute, ansibleHost: 192.0.2.11}
