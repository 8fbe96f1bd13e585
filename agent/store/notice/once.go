package notice

import (
	"time"

	"jevctl/agent/store/home"
)

// Once reports whether something that holds until a time is news, and notes that it has been said.
// An end that has moved by less than an hour is the same end. What cannot be noted is
// not news, since it would then be said every time.
func Once(h home.Home, topic string, until time.Time) bool {
	var said struct {
		SchemaVersion int       `json:"schema_version"`
		Until         time.Time `json:"until"`
	}
	file := path(h, topic, ".said.json")
	if home.ReadJSON(file, &said, &said.SchemaVersion, formatVersion) == nil && until.Before(said.Until.Add(time.Hour)) {
		return false
	}
	said.SchemaVersion, said.Until = formatVersion, until
	return home.WriteJSON(file, said) == nil
}
