package wire

// Node is one of the processes that make up a router.
type Node struct {
	Name    string   `json:"name"`
	Alive   bool     `json:"alive" doc:"Whether it holds its lease."`
	Version string   `json:"version"`
	Duties  []string `json:"duties" doc:"The work that it holds: approval, jobs, rules, operations, and partitions by number."`

	DiskUsed int64 `json:"diskUsed" doc:"Bytes of notifications and audit trail."`
	DiskFree int64 `json:"diskFree" doc:"Bytes that the log can still take on its disk."`
}
