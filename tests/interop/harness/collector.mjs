import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { after } from "node:test";
import { gunzipSync } from "node:zlib";

import { freePort } from "./installation.mjs";
import { Loopback } from "./loopback.mjs";
import { start, until } from "./process.mjs";
import { PythonClient } from "./python.mjs";

/** The OpenTelemetry collector Rotel, for the enclosing suite. It writes no file, so it forwards what it gets to here. */
export class Collector {
  /** The bytes of each export. */
  exports = [];
  #spans = [];
  #decoded = 0;
  #rotel;
  #reader = new PythonClient();
  #sink = new Loopback(({ body }, response) => {
    this.exports.push(gunzipSync(body));
    response.writeHead(200, { "content-type": "application/x-protobuf" }).end();
  });

  constructor() {
    after(() => this.#rotel?.stop());
  }

  /** Returns the URL at which it takes OTLP over HTTP. */
  async listen() {
    this.#reader.start("otlp_reader.py");
    const { program, libraries } = await this.#reader.call("collector");
    const port = await freePort();
    const env = {
      LD_LIBRARY_PATH: libraries,
      ROTEL_OTLP_HTTP_ENDPOINT: `127.0.0.1:${port}`,
      ROTEL_OTLP_GRPC_ENDPOINT: "127.0.0.1:0",
      ROTEL_OTLP_EXPORTER_ENDPOINT: await this.#sink.listen(),
      ROTEL_OTLP_EXPORTER_PROTOCOL: "http",
      ROTEL_OTLP_EXPORTER_COMPRESSION: "gzip",
    };
    this.#rotel = start(program, ["start"], { env, seconds: 600 });
    await until("the collector", async () => {
      assert.equal(
        this.#rotel.status,
        undefined,
        `the collector has ended: ${this.#rotel.stdout}${this.#rotel.stderr}`,
      );
      const socket = connect(port, "127.0.0.1");
      const isOpen = await once(socket, "connect").catch(() => false);
      socket.destroy();
      return isOpen;
    });
    return `http://127.0.0.1:${port}`;
  }

  /** The spans so far. */
  async spans() {
    while (this.#decoded < this.exports.length) {
      const body = this.exports[this.#decoded++].toString("base64");
      this.#spans.push(...(await this.#reader.call("decode", { body })));
    }
    return this.#spans;
  }
}
