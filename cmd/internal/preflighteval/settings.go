package preflighteval

import (
	"fmt"
	"slices"
	"strconv"

	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/installer"
	"jevctl/installer/tomledit"
)

// changedSettings returns the edits that turn one set of enforcement settings into another.
// They must be written together, so that the agent never sees the mode without its limits.
func changedSettings(old, next config.Preflight) []installer.Setting {
	present := enforcementSettings(old)
	return slices.DeleteFunc(enforcementSettings(next), func(s installer.Setting) bool { return slices.Contains(present, s) })
}

func enforcementSettings(p config.Preflight) []installer.Setting {
	return append(ThresholdSettings(preflight.ThresholdsOf(p)),
		installer.Setting{Key: "preflight.mode", Value: tomledit.Quote(string(p.Mode))},
		installer.Setting{Key: "preflight.fast_allow_tools", Value: tomledit.List(p.FastAllowTools)},
		installer.Setting{Key: "preflight.fast_allow_classes", Value: tomledit.List(p.FastAllowClasses)},
		installer.Setting{Key: "preflight.approved_policy_hashes", Value: tomledit.List(p.ApprovedPolicyHashes)},
		installer.Setting{Key: "preflight.approved_question_hash", Value: tomledit.Quote(p.ApprovedQuestionHash)},
		installer.Setting{Key: "preflight.allow_proxy_enforcement", Value: strconv.FormatBool(p.AllowProxyEnforcement)},
	)
}

// ThresholdSettings returns the thresholds as they stand in the settings file.
func ThresholdSettings(t preflight.Thresholds) []installer.Setting {
	return []installer.Setting{
		{Key: "preflight.min_probability", Value: fmt.Sprint(t.MinProbability)},
		{Key: "preflight.min_confidence", Value: fmt.Sprint(t.MinConfidence)},
		{Key: "preflight.max_hazard", Value: fmt.Sprint(t.MaxHazard)},
	}
}
