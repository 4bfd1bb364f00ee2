package directory

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Bytes gives the table as it is sent: a line of JSON, and then the records.
func (t *Table) Bytes() []byte {
	line, err := json.Marshal(t.header)
	if err != nil {
		panic("sennit: encoding a table of ranks: " + err.Error())
	}
	return slices.Concat(line, []byte{'\n'}, t.first, t.later)
}

// Parse reads what [Table.Bytes] gave. The table keeps data, which must not change afterwards.
func Parse(data []byte) (*Table, error) {
	line, records, _ := bytes.Cut(data, []byte{'\n'})
	t := new(Table)
	if err := json.Unmarshal(line, &t.header); err != nil {
		return nil, fmt.Errorf("the table of ranks is malformed: %w", err)
	}
	first := len(records) - len(t.Launched)*recordBytes
	if first <= 0 || first%recordBytes != 0 || len(records) > MostRanks*recordBytes {
		return nil, errors.New("the table of ranks has the wrong length")
	}
	t.first, t.later = records[:first], records[first:]
	for rank := range t.Len() {
		if uint64(t.placeOf(rank)) >= uint64(len(t.Places)) {
			return nil, fmt.Errorf("the table of ranks has no place for rank %d", rank)
		}
	}
	t.findHosts(0)
	return t, nil
}
