package ipmisim

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/types"
)

// FRUBusy is the completion code of a FRU device that may answer later.
const FRUBusy types.CompletionCode = 0x81

// LogRecord is an entry of the event log. Its ID is its index.
type LogRecord struct {
	Next uint16
	Data []byte
	// Refusal, if set, is the answer instead.
	Refusal types.CompletionCode
}

// ProductFRU returns a FRU with only a product area, which holds a serial number.
func ProductFRU(serial string) []byte {
	const version, text, end, unit = 1, 0xc0, 0xc1, 8
	area := []byte{version, 0, 0}
	for _, field := range []string{"Acme", "R1000", "", "", serial, "", ""} {
		area = append(append(area, text|byte(len(field))), field...)
	}
	area = append(area, end)
	area = append(area, make([]byte, unit-1-len(area)%unit)...)
	area[1] = byte(len(area)/unit + 1)
	return slices.Concat(withChecksum([]byte{version, 0, 0, 0, 1, 0, 0}), withChecksum(area))
}

func withChecksum(data []byte) []byte {
	var sum byte
	for _, b := range data {
		sum += b
	}
	return append(data, -sum)
}

func (b *BMC) registerStorage(registry *handlers.Registry) {
	if fru := b.config.FRU; fru != nil {
		registry.RegisterFunc(types.CommandGetFRUInventoryAreaInfo, reading(func() []byte {
			return append(binary.LittleEndian.AppendUint16(nil, uint16(len(fru))), 0)
		}))
		registry.RegisterFunc(types.CommandReadFRUData, b.readFRU)
	}
	if b.config.Log != nil {
		registry.RegisterFunc(types.CommandGetSELInfo, reading(func() []byte { return make([]byte, 14) }))
		registry.RegisterFunc(types.CommandGetSELEntry, b.readLog)
	}
}

func (b *BMC) readFRU(_ context.Context, _ *handlers.HandlerContext, request []byte) ([]byte, types.CompletionCode, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fruRefusal != 0 {
		return nil, b.fruRefusal, nil
	}
	offset, count := int(binary.LittleEndian.Uint16(request[1:])), int(request[3])
	if offset >= len(b.config.FRU) {
		return nil, types.CodeRequestedDataNotPresent, nil
	}
	data := b.config.FRU[offset:min(offset+count, len(b.config.FRU))]
	return append([]byte{byte(len(data))}, data...), 0, nil
}

func (b *BMC) readLog(_ context.Context, _ *handlers.HandlerContext, request []byte) ([]byte, types.CompletionCode, error) {
	id := int(binary.LittleEndian.Uint16(request[2:]))
	if id >= len(b.config.Log) {
		return nil, types.CodeRequestedDataNotPresent, nil
	}
	record := b.config.Log[id]
	if record.Refusal != 0 {
		return nil, record.Refusal, nil
	}
	return append(binary.LittleEndian.AppendUint16(nil, record.Next), record.Data...), 0, nil
}

// RefuseFRU sets the completion code of every read of the FRU. Zero lets them through.
func (b *BMC) RefuseFRU(code types.CompletionCode) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fruRefusal = code
}
