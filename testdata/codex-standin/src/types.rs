//! The types from outside `guardian` that the module names, at Codex's paths.

use serde::Deserialize;
use serde::Serialize;

pub mod approvals {
    #[derive(serde::Deserialize)]
    pub enum GuardianReviewReason {
        Policy,
        FreshRequired,
        ElevatedRisk,
    }
}

pub mod config_types {
    pub enum ApprovalsReviewer {
        User,
    }
}

pub mod models {
    #[derive(Clone, Copy, serde::Deserialize, serde::Serialize)]
    #[serde(rename_all = "snake_case")]
    pub enum SandboxPermissions {
        UseDefault,
        RequireEscalated,
        WithAdditionalPermissions,
    }
}

pub mod protocol {
    use super::*;

    #[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
    #[serde(rename_all = "lowercase")]
    pub enum GuardianAssessmentOutcome {
        Allow,
        Deny,
    }

    #[derive(Clone, Copy, Deserialize, Serialize)]
    #[serde(rename_all = "lowercase")]
    pub enum GuardianRiskLevel {
        Low,
        Medium,
        High,
        Critical,
    }

    #[derive(Clone, Copy, Deserialize, Serialize)]
    #[serde(rename_all = "lowercase")]
    pub enum GuardianUserAuthorization {
        Unknown,
        Low,
        Medium,
        High,
    }
}

#[derive(Serialize)]
pub struct GuardianAssessment {
    pub risk_level: protocol::GuardianRiskLevel,
    pub user_authorization: protocol::GuardianUserAuthorization,
    pub outcome: protocol::GuardianAssessmentOutcome,
    pub rationale: String,
}

pub enum GuardianReviewOutcome {
    Completed(GuardianAssessment),
    Error,
}

pub mod codex_thread {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct GuardianAuthorizationVersion {
        pub user_message_revision: u64,
        pub retained_context_complete: bool,
    }
}

pub mod context {
    use super::codex_thread::GuardianAuthorizationVersion;

    pub trait ConversationHistorySnapshot: Send + Sync {
        fn version(&self) -> GuardianAuthorizationVersion;
    }

    #[derive(Default)]
    pub struct GuardianReviewEvidence;

    impl GuardianReviewEvidence {
        pub fn authorization_version(
            &self,
            history: &dyn ConversationHistorySnapshot,
        ) -> GuardianAuthorizationVersion {
            history.version()
        }
    }
}
