//! A session, whose every service reads one scripted `State`.

use std::sync::Arc;
use std::sync::Mutex;
use std::sync::MutexGuard;
use std::sync::PoisonError;

use crate::codex_thread::GuardianAuthorizationVersion;
use crate::config_types::ApprovalsReviewer;
use crate::context::ConversationHistorySnapshot;

#[derive(Clone, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct State {
    pub policy: String,
    pub agents_md: Option<String>,
    pub transcript: Vec<String>,
    pub revision: u64,
    pub root_revision: Option<u64>,
    pub context_lost: bool,
    pub model_needs_review: bool,
    pub reviewer_forced: bool,
    pub guardian_calls: usize,
}

impl ConversationHistorySnapshot for State {
    fn version(&self) -> GuardianAuthorizationVersion {
        GuardianAuthorizationVersion {
            user_message_revision: self.revision,
            retained_context_complete: !self.context_lost,
        }
    }
}

#[derive(Clone, Copy)]
pub struct ThreadId;

impl std::fmt::Display for ThreadId {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("thread-1")
    }
}

pub struct Session {
    pub thread_id: ThreadId,
    pub services: Services,
}

pub struct Services {
    pub agent_control: Service,
    pub agents_md_manager: Service,
    pub thread_extension_data: Service,
}

impl Session {
    pub fn new(state: State) -> Self {
        let service = Service(Arc::new(Mutex::new(state)));
        Self {
            thread_id: ThreadId,
            services: Services {
                agent_control: service.clone(),
                agents_md_manager: service.clone(),
                thread_extension_data: service,
            },
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.services.agent_control.state()
    }

    pub async fn conversation_history_snapshot(&self) -> Arc<dyn ConversationHistorySnapshot> {
        Arc::new(self.state().clone())
    }

    pub async fn get_config(&self) -> Arc<Config> {
        let state = self.state();
        Arc::new(Config {
            config_layer_stack: Requirements {
                model_needs_review: state.model_needs_review,
                approvals_reviewer: Constrained(state.reviewer_forced),
            },
        })
    }
}

#[derive(Clone)]
pub struct Service(Arc<Mutex<State>>);

pub struct RootSnapshot {
    pub authorization_version: GuardianAuthorizationVersion,
}

pub struct LoadedAgentsMd(String);

impl LoadedAgentsMd {
    pub fn text(&self) -> String {
        self.0.clone()
    }
}

impl Service {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn root_user_authorization(&self, _: ThreadId) -> Option<RootSnapshot> {
        let authorization_version = GuardianAuthorizationVersion {
            user_message_revision: self.state().root_revision?,
            retained_context_complete: true,
        };
        Some(RootSnapshot {
            authorization_version,
        })
    }

    pub async fn get_loaded(&self) -> Option<Arc<LoadedAgentsMd>> {
        Some(Arc::new(LoadedAgentsMd(self.state().agents_md.clone()?)))
    }

    pub fn get<T>(&self) -> Option<Arc<T>> {
        None
    }
}

pub struct Config {
    pub config_layer_stack: Requirements,
}

pub struct Requirements {
    model_needs_review: bool,
    pub approvals_reviewer: Constrained,
}

impl Requirements {
    pub fn requirements(&self) -> &Self {
        self
    }

    pub fn auto_review_required_for_model(&self, _: &str) -> bool {
        self.model_needs_review
    }
}

pub struct Constrained(bool);

impl Constrained {
    pub fn can_set(&self, _: &ApprovalsReviewer) -> anyhow::Result<()> {
        anyhow::ensure!(!self.0, "the reviewer is managed");
        Ok(())
    }
}
