// What the example uses of Node, so that it is type-checked with no packages.
declare const process: { argv: string[]; env: Record<string, string | undefined> };
