package main

import (
	"time"

	"github.com/spf13/cobra"

	"jevctl/agent/store/record"
)

// periodFlags adds --since and --until, and returns the period, which is filled in before cmd runs.
func periodFlags(cmd *cobra.Command, defaultSince string) *record.Period {
	var period record.Period
	since := cmd.Flags().String("since", defaultSince, "start at this `time`: 12h, 7d, 4w, today, a date such as 2027-01-31, or all")
	until := cmd.Flags().String("until", "", "end at this `time`; a date is included")
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		// The default start must not hide a period that the user ended before it.
		if *until != "" && !cmd.Flags().Changed("since") {
			*since = ""
		}
		if period, err = record.ParsePeriod(*since, *until, time.Now()); err != nil {
			return usageError{err}
		}
		return nil
	}
	return &period
}
