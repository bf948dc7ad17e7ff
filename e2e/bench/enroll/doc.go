// Package enroll measures the baremetal operator on thousands of simulated
// BMCs, and shows that two operators can split them. It needs no lab.
package enroll
