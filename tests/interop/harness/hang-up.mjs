// For `node --import`. An HTTP server that closes ends its connections too.
//
// The conformance suite, once it has judged, waits for the client's streams to end with its process. Remit lives on.
import { Server } from "node:http";

const { close } = Server.prototype;

Server.prototype.close = function (done) {
  close.call(this, done).closeAllConnections();
  return this;
};
