package mysql

import (
	"fmt"
	"slices"
	"strings"

	"cdcwatch/monitor/model"
)

// processList writes the users as hexadecimal strings, which no sql_mode can misread.
//
// The light list is performance_schema's, which costs a third as much. It includes the asking session,
// so that it is empty only when performance_schema is off.
func processList(users []string, light bool) string {
	const columns, dumps = "SELECT ID, USER, COMMAND, TIME, STATE", " WHERE COMMAND LIKE 'Binlog Dump%'"
	statement := columns + " FROM information_schema.PROCESSLIST" + dumps
	if light {
		statement = columns + ", ID = CONNECTION_ID() AS own FROM performance_schema.processlist" + dumps + " OR ID = CONNECTION_ID()"
	}
	if len(users) == 0 {
		return statement
	}
	literals := make([]string, len(users))
	for i, user := range users {
		literals[i] = fmt.Sprintf("X'%x'", user)
	}
	return statement + " OR (USER IN (" + strings.Join(literals, ", ") + ") AND ID <> CONNECTION_ID())"
}

func processesOf(list table) (threads []model.Thread, sessions []model.Session) {
	for _, r := range list {
		if command := r.text("COMMAND"); strings.HasPrefix(command, "Binlog Dump") {
			threads = append(threads, model.Thread{
				ID: r.number("ID"), User: r.text("USER"), Age: r.seconds("TIME"), Sending: !strings.Contains(r.text("STATE"), "has sent all"), ByGTID: command == "Binlog Dump GTID",
			})
		} else if command != "Killed" && !r.on("own") {
			sessions = append(sessions, model.Session{ID: r.number("ID"), User: r.text("USER"), Active: command != "Sleep", Idle: r.seconds("TIME")})
		}
	}
	return threads, sessions
}

// lists keeps the light list honest. performance_schema may leave sessions out, so it only ever confirms the full list.
type lists struct {
	// threads are the sorted ids of the dump threads in the last full list.
	threads []uint64
	// lights counts the light lists since then.
	lights      int
	unavailable bool
}

// lightLists is how many may follow each other, and so for how long one may hide a new thread.
const lightLists = 15

func (l *lists) mayBeLight() bool { return !l.unavailable && l.lights < lightLists }

// take reports whether a list can be believed.
func (l *lists) take(light bool, threads []model.Thread) bool {
	ids := make([]uint64, len(threads))
	for i, t := range threads {
		ids[i] = t.ID
	}
	if slices.Sort(ids); light {
		l.lights++
		return slices.Equal(ids, l.threads)
	}
	l.threads, l.lights = ids, 0
	return true
}
