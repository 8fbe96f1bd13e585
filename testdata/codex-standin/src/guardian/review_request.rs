//! The host. The test makes the shipped edits at the marked lines.

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::approvals::GuardianReviewReason;
use crate::guardian::GuardianApprovalRequest;

pub(in crate::guardian) struct Prepared {
    request: GuardianApprovalRequest, // edit here
}

impl super::super::runtime::ReviewRuntime {
    pub(in crate::guardian) fn prepare(
        &self,
        review_id: &str,
        review_reason: GuardianReviewReason,
        request: GuardianApprovalRequest,
    ) -> Prepared {
        let _reported = (review_id, review_reason); // edit here
        {
            // Nested as deeply as in Codex, which the edit's indentation assumes.
            Prepared {
                request, // edit here
            }
        }
    }

    pub(in crate::guardian) async fn attempt(
        &self,
        prepared: &Prepared,
        deadline: Instant,
        cancellation: &CancellationToken,
    ) -> (GuardianReviewOutcome, GuardianReviewAnalyticsResult) {
        let (mut outcome, analytics) = ask_guardian(&self.session).await; // edit here
        if cancellation.is_cancelled() {
            outcome = GuardianReviewOutcome::Error;
        }
        (outcome, analytics)
    }
}
