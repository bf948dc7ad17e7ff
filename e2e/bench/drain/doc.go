// Package drain measures a drain on the real Nova against the least that any client could do.
package drain
