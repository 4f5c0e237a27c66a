/** The console's parts, and who sees each. Both the menu and the router are made from this. */

import {
  BadgeCheck,
  Bot,
  Brain,
  CalendarClock,
  CircleCheckBig,
  Cpu,
  Eraser,
  Gauge,
  Gavel,
  History,
  KeyRound,
  type LucideIcon,
  MessagesSquare,
  Network,
  OctagonX,
  Plug,
  Scale,
  ScrollText,
  Sparkles,
  Users,
  Webhook,
  Wrench,
} from "lucide-react";
import { type ComponentType, lazy } from "react";

import type { Me } from "../auth/me";

export interface Part {
  path: string;
  title: string;
  group?: "Admin" | "Audit";
  icon: LucideIcon;
  isFor: (me: Me) => boolean;
  Page: ComponentType;
}

const everyone = (): boolean => true;
const admins = (me: Me): boolean => me.isAdmin;
const anyAdmins = (me: Me): boolean => me.isAdmin || me.managed.length > 0;
const auditors = (me: Me): boolean => me.isAuditor;
const overseers = (me: Me): boolean => me.isAdmin || me.isAuditor;

type Row = [path: string, title: string, icon: LucideIcon, isFor: Part["isFor"], load: () => Promise<ComponentType>];

function group(name: Part["group"], rows: Row[]): Part[] {
  return rows.map(([path, title, icon, isFor, load]) => {
    return { path, title, icon, isFor, group: name, Page: lazy(async () => ({ default: await load() })) };
  });
}

const admin = (): Promise<typeof import("../admin")> => import("../admin");
const audit = (): Promise<typeof import("../audit")> => import("../audit");

export const PARTS = [
  ...group(undefined, [
    ["/sessions", "Sessions", MessagesSquare, everyone, async () => (await import("../sessions")).Sessions],
    ["/approvals", "Approvals", CircleCheckBig, everyone, async () => (await import("../approvals/Inbox")).Inbox],
    ["/memory", "Memory", Brain, everyone, async () => (await import("../memory/Memories")).Memories],
  ]),
  ...group("Admin", [
    ["/admin/scopes", "Scopes", Users, anyAdmins, async () => (await admin()).Scopes],
    ["/admin/agents", "Agents", Bot, admins, async () => (await admin()).Agents],
    ["/admin/tools", "Tools", Wrench, admins, async () => (await admin()).Tools],
    ["/admin/mcp-servers", "MCP servers", Plug, admins, async () => (await admin()).McpServers],
    ["/admin/models", "Models", Cpu, admins, async () => (await admin()).Models],
    ["/admin/credentials", "Credentials", KeyRound, admins, async () => (await admin()).Credentials],
    ["/admin/skills", "Skills", Sparkles, anyAdmins, async () => (await admin()).Skills],
    ["/admin/schedules", "Schedules", CalendarClock, admins, async () => (await admin()).Schedules],
    ["/admin/policies", "Policies", Scale, anyAdmins, async () => (await admin()).Policies],
    ["/admin/hooks", "Hooks", Webhook, admins, async () => (await admin()).Hooks],
    ["/admin/budgets", "Budgets", Gauge, admins, async () => (await admin()).Budgets],
    ["/admin/stops", "Stop switch", OctagonX, anyAdmins, async () => (await admin()).Stops],
  ]),
  ...group("Audit", [
    ["/audit/log", "Log", ScrollText, auditors, async () => (await audit()).Log],
    ["/audit/lineage", "Lineage", Network, auditors, async () => (await audit()).Lineage],
    ["/audit/access", "Access", History, auditors, async () => (await audit()).Access],
    ["/audit/verification", "Verification", BadgeCheck, auditors, async () => (await audit()).Verification],
    ["/audit/holds", "Legal holds", Gavel, overseers, async () => (await audit()).Holds],
    ["/audit/erasures", "Erasure", Eraser, overseers, async () => (await audit()).Erasures],
  ]),
];
