// Package hostfile reads lists of hosts, in the forms of Open MPI, Hydra and the batch systems, and
// places ranks on them. It contacts nothing, and resolves no name.
package hostfile

import (
	"errors"
	"fmt"
	"strings"
)

const (
	// MostHosts bounds the names in a file or list, with ranges expanded and repeats counted.
	MostHosts = 1 << 16
	// MostPlacedRanks bounds the ranks that are placed on a list of hosts, and so each count of slots.
	MostPlacedRanks = 1 << 16
	// AllCPUs, as a host's Slots, stands for one slot for each of its CPUs.
	AllCPUs = -1
)

// A Login says how to reach a host. User and Port are zero where ssh is to choose.
type Login struct {
	User, Name string
	Port       int
}

func (l Login) String() string {
	text := l.Name
	if l.User != "" {
		text = l.User + "@" + text
	}
	if l.Port != 0 {
		text += fmt.Sprintf(" port=%d", l.Port)
	}
	return text
}

// A Host is a login, with its slots added up over all the places that name it.
type Host struct {
	Login
	Slots    int // the ranks that it takes before the next host gets any
	MaxSlots int // the most that it takes when every host is full, or 0 for no limit
}

// Read reads a host file. An error names the file, the line and the cause.
func Read(path string) ([]Host, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return parseLines(path, text, (*tally).addLine)
}

// ParseList reads a list such as "a:4,b,b,cn[1-4]:2". A host with no count has one slot.
func ParseList(list string) ([]Host, error) {
	var all tally
	if err := all.addList(list, options{}); err != nil {
		return nil, err
	}
	return OneSlotEach(all.hosts), nil
}

// OneSlotEach changes the hosts that have AllCPUs to have one slot.
func OneSlotEach(hosts []Host) []Host {
	for i, host := range hosts {
		if host.Slots == AllCPUs {
			hosts[i].Slots = 1
		}
	}
	return hosts
}

// A tally adds up the slots of a host that is named several times. Hosts keep the order in which they were first named.
type tally struct {
	hosts    []Host
	index    map[Login]int
	mentions int
}

func (t *tally) addLine(line string) error {
	words := splitWords(line)
	if len(words) == 0 {
		return nil
	}
	o, err := parseOptions(words[1:])
	if err != nil {
		return err
	}
	return t.addList(words[0], o)
}

func (t *tally) addList(list string, o options) error {
	items := splitItems(list)
	if len(items) == 0 {
		return errors.New("a host name is missing")
	}
	for _, item := range items {
		hosts, err := expand(item, o)
		if err != nil {
			return err
		}
		t.mentions += len(hosts)
		if t.mentions > MostHosts {
			return fmt.Errorf("that makes more than %d hosts", MostHosts)
		}
		for _, host := range hosts {
			if err := t.add(host); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tally) add(host Host) error {
	key := host.Login
	key.Name = strings.ToLower(key.Name)
	i, seen := t.index[key]
	if !seen {
		if t.index == nil {
			t.index = make(map[Login]int)
		}
		t.index[key] = len(t.hosts)
		t.hosts = append(t.hosts, host)
		return nil
	}
	// When a host is named again, each mention with no count adds one slot.
	count := func(h Host) int {
		if h.Slots == AllCPUs {
			return 1
		}
		return h.Slots
	}
	sum := &t.hosts[i]
	sum.Slots = count(*sum) + count(host)
	sum.MaxSlots = min(sum.MaxSlots+host.MaxSlots, MostPlacedRanks)
	switch {
	case sum.Slots > MostPlacedRanks:
		return fmt.Errorf("that gives %v more than %d slots", sum.Login, MostPlacedRanks)
	case sum.MaxSlots != 0 && sum.Slots > sum.MaxSlots:
		return fmt.Errorf("that gives %v %d slots, more than its max_slots=%d", sum.Login, sum.Slots, sum.MaxSlots)
	}
	return nil
}
