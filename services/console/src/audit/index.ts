export { Access } from "./Access";
export { Erasures } from "./Erasures";
export { Holds } from "./Holds";
export { Lineage } from "./Lineage";
export { Log } from "./Log";
export { Verification } from "./Verification";
