package api

import "slices"

// A Verdict is how one check came out.
type Verdict string

// The verdicts. A check that could not be made is unknown.
const (
	VerdictOK      Verdict = "ok"
	VerdictUnknown Verdict = "unknown"
	VerdictWarning Verdict = "warning"
	VerdictProblem Verdict = "problem"
)

// A Finding is the result of one of the doctor's checks.
type Finding struct {
	Check    string   `json:"check" enum:"master,version,acls,agents,nodes,status" doc:"What was looked at."`
	Verdict  Verdict  `json:"verdict" enum:"ok,unknown,warning,problem" doc:"How serious it is. unknown means that the check could not be made."`
	Message  string   `json:"message" doc:"What was found."`
	Subjects []string `json:"subjects,omitempty" doc:"The nodes, agents or roles concerned."`
	Fix      string   `json:"fix,omitempty" doc:"What to do about it."`
}

// A Diagnosis is all of the findings.
type Diagnosis struct {
	OK       bool      `json:"ok" doc:"No finding is a problem."`
	Findings []Finding `json:"findings" doc:"What each check has found."`
}

// Diagnose sums findings up.
func Diagnose(findings []Finding) Diagnosis {
	return Diagnosis{OK: !slices.ContainsFunc(findings, func(f Finding) bool { return f.Verdict == VerdictProblem }), Findings: findings}
}
