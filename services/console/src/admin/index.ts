export { Budgets } from "./Budgets";
export { Credentials } from "./Credentials";
export { Agents, Hooks, McpServers, Models, Tools } from "./definitions/pages";
export { Policies } from "./policies/Policies";
export { Schedules } from "./Schedules";
export { Scopes } from "./Scopes";
export { Skills } from "./Skills";
export { Stops } from "./Stops";
