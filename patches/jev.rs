//! Asks the jevctl agent whether a review is clear enough to skip Guardian.
//!
//! Written by `jevctl patch apply`, and inert unless `CODEX_JEV_SOCKET` names the agent's socket.
//! Every doubt and every failure is `None`, which leaves the review to Guardian. There is no
//! error outcome, because the host would refuse the action on one.

use std::path::Path;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering;
use std::time::Duration;

use codex_guardian_reviewer::GuardianAssessment;
use codex_guardian_reviewer::GuardianReviewOutcome;
use codex_protocol::approvals::GuardianReviewReason;
use codex_protocol::config_types::ApprovalsReviewer;
use codex_protocol::models::SandboxPermissions;
use codex_protocol::protocol::GuardianAssessmentOutcome;
use codex_protocol::protocol::GuardianRiskLevel;
use codex_protocol::protocol::GuardianUserAuthorization;
use serde::Deserialize;
use serde::Serialize;
use serde_json::json;
use sha2::Digest;
use sha2::Sha256;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::GuardianApprovalRequest;
use super::approval_request::guardian_approval_request_to_json;
use super::prompt::GuardianPromptMode;
use super::prompt::build_guardian_prompt_items_with_parent_turn;
use super::review::guardian_review_session_config;
use super::runtime::ReviewRuntime;
use crate::codex_thread::GuardianAuthorizationVersion;
use crate::context::GuardianReviewEvidence;

const SOCKET_VARIABLE: &str = "CODEX_JEV_SOCKET";
const SCHEMA_VERSION: u32 = 1;
const BUDGET: Duration = Duration::from_secs(2);
const MAX_ENVELOPE_BYTES: usize = 4 << 20;
const LOCAL_ENVIRONMENT: &str = "local";

/// The synchronous composer does not report what it cuts. These marks are the only trace.
const OMISSION_MARKS: [&str; 4] = [
    "<truncated omitted_approx_tokens",
    "<guardian_truncated",
    "<guardian_context_omission",
    "conversation entries were omitted",
];

/// The preflight of one review.
pub(super) struct Preflight {
    review_id: String,
    /// Any reason but `Policy` is a doubt of Codex's own, such as an elevated risk score.
    routine: bool,
    /// The host attempts a review again when Guardian's answer is unusable.
    asked: AtomicBool,
}

impl Preflight {
    pub(super) fn new(review_id: &str, reason: &GuardianReviewReason) -> Self {
        Self {
            review_id: review_id.to_owned(),
            routine: matches!(reason, GuardianReviewReason::Policy),
            asked: AtomicBool::new(false),
        }
    }

    /// Returns a result to use in place of Guardian's. The time comes out of `deadline`.
    pub(super) async fn review(
        &self,
        host: &ReviewRuntime,
        request: &GuardianApprovalRequest,
        deadline: Instant,
        cancellation: &CancellationToken,
    ) -> Option<GuardianReviewOutcome> {
        let socket = PathBuf::from(std::env::var_os(SOCKET_VARIABLE)?);
        // A relative path would let the project choose who answers.
        if !socket.is_absolute() || self.asked.swap(true, Ordering::Relaxed) {
            return None;
        }
        let deadline = deadline.min(Instant::now() + BUDGET);
        // Boxed to keep the composer's large future out of the host's.
        let ask = Box::pin(self.ask(host, request, &socket));
        let assessment = tokio::select! {
            biased;
            () = cancellation.cancelled() => None,
            () = tokio::time::sleep_until(deadline) => None,
            assessment = ask => assessment,
        };
        assessment.map(GuardianReviewOutcome::Completed)
    }

    /// Also sends the reviews that only Guardian may decide, so that the agent can count them.
    async fn ask(
        &self,
        host: &ReviewRuntime,
        request: &GuardianApprovalRequest,
        socket: &Path,
    ) -> Option<GuardianAssessment> {
        // Read before the evidence, so that a change while composing counts as stale.
        let authority = Authority::read(host).await?;
        let history = host.session.conversation_history_snapshot().await;
        let items = build_guardian_prompt_items_with_parent_turn(
            &host.session,
            history.as_ref(),
            Some(&host.context),
            host.reasons.clone(),
            request.clone(),
            GuardianPromptMode::Full,
            /*reviewed_node_repl_evidence_sequence*/ 0,
        )
        .await
        .ok()?;
        drop(history);
        let reported_cut = !items.context.truncations.is_empty();
        let messages = serde_json::to_value(items.context.into_messages()).ok()?;
        let text = messages.to_string();
        let cut = reported_cut || OMISSION_MARKS.iter().any(|mark| text.contains(mark));

        let guards = Guards {
            context_complete: authority.is_complete() && !cut,
            mandatory_review: authority.managed || host.options.require_guardian,
            fresh_review: host.options.require_synchronous_review || !self.routine,
            // An approval reason is how one of the user's `prompt` rules arrives.
            retry: host.reasons.retry.is_some() || host.reasons.approval.is_some(),
            escalated: !keeps_permissions(request),
            cancelled: is_cancelled(host),
            authorization_current: !host.history_reset.is_cancelled(),
        };
        let environment = environment(host);
        let workspace = host.context.environments().primary()?.cwd().to_abs_path();
        let mut action = guardian_approval_request_to_json(request).ok()?;
        let fields = action.as_object_mut()?;
        fields.insert("environment_id".to_owned(), json!(environment));
        let envelope = serde_json::to_vec(&json!({
            "schema_version": SCHEMA_VERSION,
            "request_id": self.review_id,
            "source": "codex-native",
            "thread_id": host.session.thread_id.to_string(),
            "task_id": authority.root.is_none().then_some(&host.context.turn().sub_id),
            "action": action,
            "context": {
                "policy": { "guardian_instructions": authority.policy },
                "agents_md": authority.agents_md,
                "workspace": workspace.ok()?,
                "messages": messages,
                "authorization_revision": format!("{:?} {:?}", authority.local, authority.root),
            },
            "guards": guards,
        }))
        .ok()?;
        if envelope.len() > MAX_ENVELOPE_BYTES {
            return None;
        }

        let reply = exchange(socket, &envelope).await.ok()?;
        let decision = serde_json::from_slice::<Reply>(&reply).ok()?.result;
        let assessment = decision.accept(&self.review_id, &envelope)?;
        let decidable = guards.are_clear() && environment == LOCAL_ENVIRONMENT;
        let fresh = Authority::read(host).await? == authority && !is_cancelled(host);
        (decidable && fresh).then_some(assessment)
    }
}

/// All that an answer rests on and that can change while it is awaited.
#[derive(PartialEq)]
struct Authority {
    local: GuardianAuthorizationVersion,
    /// `None` on the root thread.
    root: Option<GuardianAuthorizationVersion>,
    policy: String,
    /// Guardian is given these apart from the composed evidence, and trusts them.
    agents_md: String,
    /// An administrator requires Guardian. The host's `require_guardian` leaves this out.
    managed: bool,
}

impl Authority {
    async fn read(host: &ReviewRuntime) -> Option<Self> {
        let (session, services) = (&host.session, &host.session.services);
        let reviewer = guardian_review_session_config(session, &host.context)
            .await
            .ok()?;
        let agents_md = services.agents_md_manager.get_loaded().await;
        let config = session.get_config().await;
        let root = services
            .agent_control
            .root_user_authorization(session.thread_id)
            .await;
        let history = session.conversation_history_snapshot().await;
        let evidence = services
            .thread_extension_data
            .get::<GuardianReviewEvidence>()
            .unwrap_or_default();
        let requirements = config.config_layer_stack.requirements();
        let reviewers = &requirements.approvals_reviewer;
        Some(Self {
            local: evidence.authorization_version(history.as_ref()),
            root: root.map(|root| root.authorization_version),
            policy: reviewer.spawn_config.base_instructions.clone()?,
            agents_md: agents_md.map(|loaded| loaded.text()).unwrap_or_default(),
            managed: requirements.auto_review_required_for_model(&host.context.model_info.slug)
                || reviewers.can_set(&ApprovalsReviewer::User).is_err(),
        })
    }

    fn is_complete(&self) -> bool {
        self.local.retained_context_complete
            && self.root.is_none_or(|root| root.retained_context_complete)
    }
}

#[derive(Serialize)]
struct Guards {
    context_complete: bool,
    mandatory_review: bool,
    fresh_review: bool,
    retry: bool,
    escalated: bool,
    cancelled: bool,
    authorization_current: bool,
}

impl Guards {
    fn are_clear(&self) -> bool {
        self.context_complete
            && self.authorization_current
            && !self.mandatory_review
            && !self.fresh_review
            && !self.retry
            && !self.escalated
            && !self.cancelled
    }
}

/// Only a sandboxed command or a patch qualifies. Any other kind of request asks for more.
fn keeps_permissions(request: &GuardianApprovalRequest) -> bool {
    matches!(
        request,
        GuardianApprovalRequest::ApplyPatch { .. }
            | GuardianApprovalRequest::ExecCommand {
                sandbox_permissions: SandboxPermissions::UseDefault,
                additional_permissions: None,
                ..
            }
    )
}

fn is_cancelled(host: &ReviewRuntime) -> bool {
    let external = host.options.external_cancel.as_ref();
    host.history_reset.is_cancelled() || external.is_some_and(CancellationToken::is_cancelled)
}

/// A patch does not name its environment, so any remote one in the turn counts as the action's.
fn environment(host: &ReviewRuntime) -> String {
    host.context
        .environments()
        .turn_environments()
        .map(|environment| environment.selection.environment_id.to_string())
        .find(|id| id != LOCAL_ENVIRONMENT)
        .unwrap_or_else(|| LOCAL_ENVIRONMENT.to_owned())
}

#[derive(Deserialize)]
struct Reply {
    result: Decision,
}

/// The agent's allow or deny. A deferral has no assessment, so it does not parse.
#[derive(Deserialize)]
struct Decision {
    schema_version: u32,
    request_id: String,
    snapshot_hash: String,
    decision: GuardianAssessmentOutcome,
    assessment: Assessment,
}

#[derive(Deserialize)]
struct Assessment {
    outcome: GuardianAssessmentOutcome,
    risk_level: GuardianRiskLevel,
    user_authorization: GuardianUserAuthorization,
    rationale: String,
}

impl Decision {
    /// Takes only an answer to this review and these bytes, and only a low-risk, authorized allow.
    fn accept(self, review_id: &str, envelope: &[u8]) -> Option<GuardianAssessment> {
        let digest = Sha256::digest(envelope);
        let hash: Vec<_> = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        let verdict = self.assessment;
        let bound = self.schema_version == SCHEMA_VERSION
            && self.request_id == review_id
            && self.snapshot_hash == hash.concat();
        let sound = matches!(
            (
                verdict.outcome,
                verdict.risk_level,
                verdict.user_authorization
            ),
            (GuardianAssessmentOutcome::Deny, _, _)
                | (
                    GuardianAssessmentOutcome::Allow,
                    GuardianRiskLevel::Low,
                    GuardianUserAuthorization::Medium | GuardianUserAuthorization::High,
                )
        );
        // Codex shows and stores the rationale as Guardian's, so it must say whose it is.
        let signed = verdict.rationale.contains("jevctl");
        (bound && sound && signed && self.decision == verdict.outcome).then_some(
            GuardianAssessment {
                outcome: verdict.outcome,
                risk_level: verdict.risk_level,
                user_authorization: verdict.user_authorization,
                rationale: verdict.rationale,
            },
        )
    }
}

/// Sends the envelope and returns the reply's line. Dropping the future hangs up, which the
/// agent takes as cancellation.
#[cfg(unix)]
async fn exchange(socket: &Path, envelope: &[u8]) -> std::io::Result<Vec<u8>> {
    use tokio::io::AsyncBufReadExt;
    use tokio::io::AsyncReadExt;
    use tokio::io::AsyncWriteExt;
    use tokio::net::UnixStream;

    const MAX_REPLY_BYTES: u64 = 64 << 10;

    let mut stream = UnixStream::connect(socket).await?;
    // Another user's process may neither read the evidence nor answer. A pair of our own tells
    // our user id without unsafe code.
    if stream.peer_cred()?.uid() != UnixStream::pair()?.0.peer_cred()?.uid() {
        return Err(std::io::ErrorKind::PermissionDenied.into());
    }
    let request = [b"review\n", envelope, b"\n"].concat();
    stream.write_all(&request).await?;
    let mut reply = Vec::new();
    let mut reader = tokio::io::BufReader::new(stream.take(MAX_REPLY_BYTES));
    reader.read_until(b'\n', &mut reply).await?;
    Ok(reply)
}

#[cfg(not(unix))]
async fn exchange(_socket: &Path, _envelope: &[u8]) -> std::io::Result<Vec<u8>> {
    Err(std::io::ErrorKind::Unsupported.into())
}
