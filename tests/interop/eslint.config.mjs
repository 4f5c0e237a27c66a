import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.nodeBuiltin } },
  // Some of their functions run in the page.
  { files: ["console/**"], languageOptions: { globals: globals.browser } },
];
