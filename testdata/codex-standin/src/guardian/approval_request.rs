use serde_json::Value;

use crate::models::SandboxPermissions;

#[derive(Clone, serde::Deserialize, serde::Serialize)]
#[serde(tag = "tool", rename_all = "snake_case")]
pub(crate) enum GuardianApprovalRequest {
    ExecCommand {
        command: Vec<String>,
        cwd: String,
        sandbox_permissions: SandboxPermissions,
        #[serde(skip_serializing_if = "Option::is_none")]
        additional_permissions: Option<Value>,
        tty: bool,
    },
    ApplyPatch {
        cwd: String,
        files: Vec<String>,
        patch: String,
    },
    NetworkAccess {
        host: String,
    },
}

pub(crate) fn guardian_approval_request_to_json(
    request: &GuardianApprovalRequest,
) -> serde_json::Result<Value> {
    serde_json::to_value(request)
}
