tests::forge_contract!(tests::github::Github::start, with_ci);
