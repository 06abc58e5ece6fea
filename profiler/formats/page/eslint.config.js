import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-var": "error", "no-eval": "error" } },
  {
    files: ["src/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Names must stay text." }))],
      // The writer joins the modules line by line, dropping imports, comments and indentation.
      "no-restricted-syntax": [
        "error",
        { selector: "ImportDeclaration :matches(ImportDefaultSpecifier, ImportNamespaceSpecifier)", message: "Import by name." },
        { selector: "TemplateElement[value.raw=/\\n/]", message: "Keep a template on one line." },
      ],
    },
  },
  { files: ["test/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
