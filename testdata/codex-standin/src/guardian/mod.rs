//! The parts of Codex's `guardian` that the module uses, with their visibility.

mod approval_request;
mod prompt; // edit here
mod review;
mod runtime;

use std::sync::Arc;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::GuardianReviewOutcome;
use crate::Scenario;
use crate::session::Session;

pub(crate) use approval_request::GuardianApprovalRequest;

/// What the caller of a review knows of it.
#[derive(serde::Deserialize)]
pub(crate) struct Review {
    context: runtime::GuardianReviewContext,
    #[serde(default)]
    reasons: runtime::ApprovalRequestReasons,
    #[serde(default)]
    options: runtime::GuardianReviewOptions,
}

/// Prepares one review and attempts it as often as the scenario says.
pub(crate) async fn run(
    deadline: Instant,
    scenario: Scenario,
    session: Arc<Session>,
    cancellation: CancellationToken,
    history_reset: CancellationToken,
) -> GuardianReviewOutcome {
    let host = runtime::ReviewRuntime {
        session,
        history_reset,
        context: scenario.review.context,
        reasons: scenario.review.reasons,
        options: scenario.review.options,
    };
    let prepared = host.prepare("review-1", scenario.reason, scenario.request);
    let mut outcome = GuardianReviewOutcome::Error;
    for _ in 0..scenario.attempts {
        (outcome, _) = host.attempt(&prepared, deadline, &cancellation).await;
    }
    outcome
}
