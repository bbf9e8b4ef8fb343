// Reads exchanges as JSON on standard input, and prints each way that one breaks GitHub's schema.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const prefix = process.env.RITUALS_E2E_NODE_PREFIX;
const graphql = createRequire(`${prefix}/`)("graphql");
const sdl = readFileSync(`${prefix}/node_modules/@octokit/graphql-schema/schema.graphql`, "utf8");
const schema = graphql.buildSchema(sdl, { assumeValid: true });
const rules = [...graphql.specifiedRules, graphql.NoDeprecatedCustomRule];

for (const { query, variables, data } of JSON.parse(readFileSync(0, "utf8"))) {
  const document = graphql.parse(query);
  let errors = graphql.validate(schema, document, rules);
  if (errors.length === 0) {
    // Running the query over the stand-in's answer checks the variables, and the answer's types.
    ({ errors = [] } = graphql.executeSync({
      schema,
      document,
      variableValues: variables,
      rootValue: data,
      // GitHub's own ids overflow the Int that it declares for them.
      fieldResolver: (object, _, __, { path }) => (path.key === "databaseId" ? 1 : object[path.key]),
      typeResolver: (object) => object.__typename ?? "Commit",
    }));
  }
  for (const error of errors) console.log(error.message);
}
