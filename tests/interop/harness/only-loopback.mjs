// For `node --import`. A server that names only a port listens on loopback, and prints its URL.
import { Server } from "node:net";

// Given a host, `listen` would bind only after a lookup, and some callers read the port at once.
const bind = Server.prototype._listen2;

Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  bind.call(this, "127.0.0.1", port, 4, ...rest);
  console.error(`Bound to http://${this.address()?.address}:${this.address()?.port}`);
};
