// Package together tests the three operators as one: rollouts and failovers on the real Nova, with real Ansible.
package together
