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
	Check    string   `json:"check" enum:"master,version,acls,agents,nodes,status"`
	Verdict  Verdict  `json:"verdict" enum:"ok,unknown,warning,problem"`
	Message  string   `json:"message"`
	Subjects []string `json:"subjects,omitempty" doc:"The nodes, agents or roles concerned."`
	Fix      string   `json:"fix,omitempty"`
}

// A Diagnosis is all of the findings.
type Diagnosis struct {
	OK       bool      `json:"ok" doc:"No finding is a problem."`
	Findings []Finding `json:"findings"`
}

// Diagnose sums findings up.
func Diagnose(findings []Finding) Diagnosis {
	return Diagnosis{OK: !slices.ContainsFunc(findings, func(f Finding) bool { return f.Verdict == VerdictProblem }), Findings: findings}
}
