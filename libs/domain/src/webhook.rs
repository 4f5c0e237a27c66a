//! Telling a caller's server that a run has ended, waits for someone, or has news.

words! {
    WebhookEvent {
        RunEnded = "run.ended",
        ApprovalNeeded = "approval.needed",
        QuestionAsked = "question.asked",
        Notification = "notification.sent",
        SchedulePaused = "schedule.paused",
    }
}

words! {
    /// What a webhook is sent.
    WebhookDialect {
        /// Events, signed as Standard Webhooks says.
        Standard = "standard",
        /// One task's push notifications.
        A2a = "1.0",
        OldA2a = "0.3",
    }
}

words! {
    NoticeStatus {
        Pending = "pending",
        Delivered = "delivered",
        /// Every attempt has failed.
        Failed = "failed",
        /// After a first attempt, its owner lost the right to it.
        Withheld = "withheld",
    }
}

impl WebhookEvent {
    /// For a webhook that names none.
    pub const USUAL: [Self; 3] = [Self::RunEnded, Self::ApprovalNeeded, Self::QuestionAsked];
}
