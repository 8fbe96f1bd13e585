package approval

import (
	"jevctl/agent/codex/review"
	"jevctl/agent/preflight"
	"jevctl/agent/store/record"
)

// note copies a decision into the job's record.
func (j *job) note(d preflight.Decision) {
	r := &j.record
	r.Tool, r.Classes, r.Eligible, r.Vector, r.JevUse = d.Tool, d.Classes, d.Eligible, d.Vector, d.JevUse
	r.PolicyHash, r.QuestionHash, r.SnapshotHash = d.PolicyHash, d.QuestionHash, d.SnapshotHash
	r.ActionHash, r.AuthorizationHash = d.ActionHash, d.AuthorizationHash
	r.Candidate, r.Decision, r.Reason = string(d.Candidate), string(d.Decision), string(d.Reason)
	r.DeferReasons, r.ElapsedMS = nil, &d.ElapsedMS
	for _, reason := range d.DeferReasons {
		r.DeferReasons = append(r.DeferReasons, string(reason))
	}
}

// deferFor records a review that the engine did not get to decide.
func (j *job) deferFor(reason preflight.Reason) {
	r := &j.record
	r.Candidate, r.Decision = string(preflight.Defer), string(preflight.Defer)
	r.Reason, r.DeferReasons = string(reason), []string{string(reason)}
}

// write appends the record of a deferral. That of a fast result is already on the disk.
func (s *Service) write(j *job, guardian *record.Guardian) {
	if !j.committed {
		j.record.Guardian = guardian
		s.options.Records.Append(&j.record)
	}
}

// id keeps free text out of a record.
func id(s string) string {
	if review.IsID(s) {
		return s
	}
	return ""
}

// turnAway records a review for which there was no room, and lets Codex go on.
func (s *Service) turnAway(j *job) {
	j.deferFor(preflight.InternalError)
	s.write(j, nil)
	close(j.answer)
}
