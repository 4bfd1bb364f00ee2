package progress

import (
	"os"
	"strconv"
	"strings"
	"sync"
)

// tightQuota reports whether this process's control group allows it less than two cores.
var tightQuota = sync.OnceValue(func() bool {
	const root = "/sys/fs/cgroup"
	_, group, _ := strings.Cut(read("/proc/self/cgroup"), "0::")
	group, _, _ = strings.Cut(group, "\n")
	return tight(read(root+group+"/cpu.max")) || tight(read(root+"/cpu.max")) ||
		tight(read(root+"/cpu/cpu.cfs_quota_us")+" "+read(root+"/cpu/cpu.cfs_period_us")) // version 1
})

// read gives nothing for a file that cannot be read, which means no known quota.
func read(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

// tight takes a quota and its period, with a space between.
func tight(limit string) bool {
	quotaText, periodText, _ := strings.Cut(limit, " ")
	quota, quotaErr := strconv.Atoi(quotaText)
	period, periodErr := strconv.Atoi(periodText)
	return quotaErr == nil && periodErr == nil && quota > 0 && quota < 2*period
}
