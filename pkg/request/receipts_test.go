package request

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheOldestReceiptsGo(t *testing.T) {
	var receipts map[string]string
	for i := range MaxReceipts + 2 {
		receipts = withReceipt(receipts, strconv.Itoa(i), time.Unix(int64(i), 0).UTC().Format(time.RFC3339)+" uid")
	}
	assert.Len(t, receipts, MaxReceipts)
	assert.NotContains(t, receipts, "1")
	assert.Contains(t, receipts, "2")
}
