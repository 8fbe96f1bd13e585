use serde_json::Value;
use serde_json::json;

use super::GuardianApprovalRequest;
use super::runtime::ApprovalRequestReasons;
use super::runtime::GuardianReviewContext;
use crate::context::ConversationHistorySnapshot;
use crate::session::Session;

pub(crate) enum GuardianPromptMode {
    Full,
}

pub(crate) struct GuardianPromptItems {
    pub(crate) context: ComposedContext,
}

pub(crate) struct ComposedContext {
    parts: Vec<String>,
    /// Always empty, as for Codex's synchronous reviews.
    pub(crate) truncations: Vec<()>,
}

impl ComposedContext {
    pub(crate) fn into_messages(self) -> Vec<Value> {
        let part = |text| json!({ "type": "input_text", "text": text });
        let content: Vec<_> = self.parts.iter().map(part).collect();
        vec![json!({ "type": "message", "role": "user", "content": content })]
    }
}

/// The scenario brings the composed parts.
pub(crate) async fn build_guardian_prompt_items_with_parent_turn(
    session: &Session,
    _: &dyn ConversationHistorySnapshot,
    _: Option<&GuardianReviewContext>,
    _: ApprovalRequestReasons,
    _: GuardianApprovalRequest,
    _: GuardianPromptMode,
    _: u64,
) -> anyhow::Result<GuardianPromptItems> {
    let context = ComposedContext {
        parts: session.state().transcript.clone(),
        truncations: Vec::new(),
    };
    Ok(GuardianPromptItems { context })
}
