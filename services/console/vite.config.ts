import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { gzipSync } from "node:zlib";

import { defineConfig, type Plugin } from "vite";

/** The API serves these as they are, and compresses nothing itself. */
const gzip: Plugin = {
  name: "gzip",
  writeBundle() {
    for (const file of readdirSync("dist/assets").map((name) => `dist/assets/${name}`)) {
      writeFileSync(`${file}.gz`, gzipSync(readFileSync(file), { level: 9 }));
    }
  },
};

const ENTITIES = "decode-named-character-reference";

export default defineConfig({
  plugins: [gzip],
  // The content security policy forbids `innerHTML`, which this package's variant for browsers sets, and `data:` URLs.
  resolve: { alias: { [ENTITIES]: createRequire(import.meta.url).resolve(ENTITIES) } },
  build: { assetsInlineLimit: 0, reportCompressedSize: false, license: { fileName: "assets/licenses.txt" } },
  server: { proxy: { "/v1": process.env.REMIT_URL ?? "http://127.0.0.1:8080" } },
});
