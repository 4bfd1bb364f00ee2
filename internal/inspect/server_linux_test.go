package inspect

import (
	"encoding/json"
	"errors"
	"net"
	"testing"

	"github.com/sennit-go/sennit/internal/wire"
)

func TestAJobIsReportedOnlyByItsOwnServer(t *testing.T) {
	(*Server)(nil).SetJob(nil)
	for _, described := range []bool{true, false} {
		id := wire.ID{1}
		server, err := Serve(id, func() Node { return Node{} })
		if err != nil {
			t.Fatal(err)
		}
		if described {
			server.SetJob(func() *Job { return &Job{ID: "the job"} })
		}
		conn, err := net.Dial("unix", server.listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		var report Node
		if err := errors.Join(json.NewDecoder(conn).Decode(&report), conn.Close()); err != nil || (report.Job != nil) != described {
			t.Errorf("with described %v, the job is %+v: %v", described, report.Job, err)
		}
		server.Close()
	}
}
