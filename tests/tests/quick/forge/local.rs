tests::forge_contract!(tests::forge::LocalForge::start);
