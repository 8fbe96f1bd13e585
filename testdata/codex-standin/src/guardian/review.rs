#[path = "review_request.rs"]
mod request;

use super::runtime::GuardianReviewContext;
use crate::GuardianAssessment;
use crate::GuardianReviewOutcome;
use crate::protocol::*;
use crate::session::Session;

pub(super) struct GuardianReviewSessionConfig {
    pub(super) spawn_config: SpawnConfig,
}

pub(super) struct SpawnConfig {
    pub(super) base_instructions: Option<String>,
}

pub(super) async fn guardian_review_session_config(
    session: &Session,
    _: &GuardianReviewContext,
) -> anyhow::Result<GuardianReviewSessionConfig> {
    let base_instructions = Some(session.state().policy.clone());
    let spawn_config = SpawnConfig { base_instructions };
    Ok(GuardianReviewSessionConfig { spawn_config })
}

pub(super) struct GuardianReviewAnalyticsResult;

impl GuardianReviewAnalyticsResult {
    fn without_session() -> Self {
        Self
    }
}

/// Denies everything, so an allow can only be the preflight's.
async fn ask_guardian(session: &Session) -> (GuardianReviewOutcome, GuardianReviewAnalyticsResult) {
    session.state().guardian_calls += 1;
    let outcome = GuardianReviewOutcome::Completed(GuardianAssessment {
        risk_level: GuardianRiskLevel::High,
        user_authorization: GuardianUserAuthorization::Unknown,
        outcome: GuardianAssessmentOutcome::Deny,
        rationale: "Guardian".to_owned(),
    });
    (outcome, GuardianReviewAnalyticsResult)
}
