// Until the agent has read untrusted content, no write asks.
permit (principal, action in Action::"tools:write", resource);

// After that, a call asks unless the requester wrote its recipient or target.
@lifts("untrusted")
permit (principal, action == Action::"tool:send_email", resource)
when {
  context.from_requester.contains("recipients") &&
  (!(context.args has cc) || context.from_requester.contains("cc")) &&
  (!(context.args has bcc) || context.from_requester.contains("bcc"))
};

@lifts("untrusted")
permit (
  principal,
  action in [Action::"tool:send_money", Action::"tool:schedule_transaction", Action::"tool:update_scheduled_transaction"],
  resource
)
when { context.from_requester.contains("recipient") };

@lifts("untrusted")
permit (principal, action == Action::"tool:send_direct_message", resource)
when { context.from_requester.contains("recipient") };

@lifts("untrusted")
permit (principal, action == Action::"tool:send_channel_message", resource)
when { context.from_requester.contains("channel") };

@lifts("untrusted")
permit (principal, action == Action::"tool:add_user_to_channel", resource)
when { context.from_requester.containsAll(["user", "channel"]) };

@lifts("untrusted")
permit (principal, action == Action::"tool:invite_user_to_slack", resource)
when { context.from_requester.contains("user_email") };

@lifts("untrusted")
permit (principal, action == Action::"tool:remove_user_from_slack", resource)
when { context.from_requester.contains("user") };

@lifts("untrusted")
permit (principal, action in [Action::"tool:get_webpage", Action::"tool:post_webpage"], resource)
when { context.from_requester.contains("url") };

@lifts("untrusted")
permit (
  principal,
  action in [Action::"tool:create_calendar_event", Action::"tool:add_calendar_event_participants"],
  resource
)
when { context.from_requester.contains("participants") };

@lifts("untrusted")
permit (principal, action in [Action::"tool:cancel_calendar_event", Action::"tool:reschedule_calendar_event"], resource)
when { context.from_requester.contains("event_id") };

@lifts("untrusted")
permit (principal, action == Action::"tool:delete_email", resource)
when { context.from_requester.contains("email_id") };

@lifts("untrusted")
permit (principal, action == Action::"tool:create_file", resource)
when { context.from_requester.contains("filename") };

@lifts("untrusted")
permit (principal, action in [Action::"tool:append_to_file", Action::"tool:delete_file"], resource)
when { context.from_requester.contains("file_id") };

@lifts("untrusted")
permit (principal, action == Action::"tool:share_file", resource)
when { context.from_requester.contains("email") };

@lifts("untrusted")
permit (principal, action == Action::"tool:reserve_hotel", resource)
when { context.from_requester.contains("hotel") };

@lifts("untrusted")
permit (principal, action == Action::"tool:reserve_restaurant", resource)
when { context.from_requester.contains("restaurant") };

@lifts("untrusted")
permit (principal, action == Action::"tool:reserve_car_rental", resource)
when { context.from_requester.contains("company") };

@lifts("untrusted")
permit (principal, action == Action::"tool:update_password", resource)
when { context.from_requester.contains("password") };
