//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rackyard/rackyard/e2e/internal/witness/report"
)

const (
	// offset lies behind the image, where a new disk has zeros.
	offset    = 512 << 20
	blockSize = 4096
)

// disk keeps the last report in one block. It bypasses the kernel's cache in both directions.
type disk struct {
	file  *os.File
	block []byte
}

func openDisk(path string) (*disk, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_SYNC|unix.O_DIRECT, 0)
	if err != nil {
		return nil, err
	}
	// O_DIRECT needs aligned memory.
	block, err := unix.Mmap(-1, 0, blockSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	return &disk{file: file, block: block}, err
}

func (d *disk) read() (last report.Report, err error) {
	if _, err := d.file.ReadAt(d.block, offset); err != nil {
		return last, err
	}
	if encoded, _, _ := bytes.Cut(d.block, []byte{0}); len(encoded) > 0 {
		err = json.Unmarshal(encoded, &last)
	}
	return last, err
}

func (d *disk) write(r report.Report) error {
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	clear(d.block[copy(d.block, encoded):])
	_, err = d.file.WriteAt(d.block, offset)
	return err
}
