use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::session::Session;

pub(super) struct ReviewRuntime {
    pub(super) session: Arc<Session>,
    pub(super) history_reset: CancellationToken,
    pub(super) context: GuardianReviewContext,
    pub(super) reasons: ApprovalRequestReasons,
    pub(super) options: GuardianReviewOptions,
}

#[derive(Clone, Default, Deserialize)]
pub(crate) struct ApprovalRequestReasons {
    pub(crate) approval: Option<String>,
    pub(crate) retry: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct GuardianReviewOptions {
    pub(crate) require_guardian: bool,
    pub(crate) require_synchronous_review: bool,
    #[serde(skip)]
    pub(crate) external_cancel: Option<CancellationToken>,
}

#[derive(Deserialize)]
pub(crate) struct GuardianReviewContext {
    #[serde(default)]
    pub(crate) model_info: ModelInfo,
    turn: TurnContext,
    environments: Environments,
}

impl GuardianReviewContext {
    pub(crate) fn turn(&self) -> &TurnContext {
        &self.turn
    }

    pub(crate) fn environments(&self) -> &Environments {
        &self.environments
    }
}

#[derive(Default, Deserialize)]
pub(crate) struct ModelInfo {
    pub(crate) slug: String,
}

#[derive(Deserialize)]
pub(crate) struct TurnContext {
    pub(crate) sub_id: String,
}

#[derive(Deserialize)]
pub(crate) struct Environments(Vec<Environment>);

impl Environments {
    pub(crate) fn primary(&self) -> Option<&Environment> {
        self.0.first()
    }

    pub(crate) fn turn_environments(&self) -> impl Iterator<Item = &Environment> {
        self.0.iter()
    }
}

#[derive(Deserialize)]
pub(crate) struct Environment {
    #[serde(flatten)]
    pub(crate) selection: Selection,
    cwd: PathUri,
}

impl Environment {
    pub(crate) fn cwd(&self) -> &PathUri {
        &self.cwd
    }
}

#[derive(Deserialize)]
pub(crate) struct Selection {
    pub(crate) environment_id: String,
}

#[derive(Deserialize)]
pub(crate) struct PathUri(PathBuf);

impl PathUri {
    pub(crate) fn to_abs_path(&self) -> std::io::Result<PathBuf> {
        std::path::absolute(&self.0)
    }
}
