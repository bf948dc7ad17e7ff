//go:build linux

// Command guest is the only program of the lab's guests. It writes to its disk again and again,
// and reports each write to the witness.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/rackyard/rackyard/e2e/internal/witness/report"
)

func main() {
	// The kernel panics when this process ends, which the witness sees as silence.
	log.Fatal(run())
}

func run() error {
	if os.Getpid() != 1 {
		return errors.New("this program overwrites /dev/vda, and runs only as a guest's first process")
	}
	started := time.Now()
	if err := startSystem(); err != nil {
		return err
	}
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return err
	}
	disk, err := openDisk("/dev/vda")
	if err != nil {
		return err
	}
	last, err := disk.read()
	if err != nil {
		return err
	}
	witnesses, err := listen()
	if err != nil {
		return err
	}

	current := report.Report{BootID: strings.TrimSpace(string(bootID)), Write: last.Write, Found: last.Write}
	fmt.Printf("%s: boot %s found write %d on its disk\n", report.Banner, current.BootID, current.Found)
	for ; ; time.Sleep(report.Interval) {
		found, err := disk.read()
		if err != nil {
			return err
		}
		current.Overwritten = current.Overwritten || found != last
		current.Write++
		current.Uptime = time.Since(started)
		if err := disk.write(current); err != nil {
			return err
		}
		last = current
		if err := witnesses.send(current); err != nil {
			return err
		}
	}
}
