tests::forge_contract!(tests::gitea::Gitea::start, with_ci);
