package record

// Review is the audit of one approval review.
type Review struct {
	Header
	TaskID   string `json:"task_id,omitzero"`
	ReviewID string `json:"review_id"`
	// Decision is allow, deny or defer.
	Decision string `json:"decision"`
	JevUse
}

func (*Review) kind() Kind { return KindReview }
