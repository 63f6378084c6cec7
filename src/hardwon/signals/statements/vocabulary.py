"""Word lists for comparing statements. In the tables, `_` joins the words of a phrase."""

FILLER = """
    a an the this that these those it its it's there here we our us you your i my me they their them please always
    all any every each ever just really also still again simply make_sure be_sure ensure remember note from_now_on
    going_forward in_future in_the_future must should shall will would do does did have_to has_to need_to needs_to
    can may get gets got been being own then so very now and or of as some one's way out up directly straight first
    in_this_repo in_this_project this_repo this_project the_project the_repo in_this_codebase like likes want wants
    user's every_time time_you anything something exactly currently by_default
    的 了 吧 啊 呢 都 请 要 需要 必须 务必 一定 应该 应当 记得 记住 以后 今后 总是 始终 永远 一律
    每次 我们 我 你 这个 该 这里 当 本项目 这个项目 项目
    一下 一遍 先 再 就 也 会 把 将 和 与 及 上 里 中 下 所有 统一 直接 进行 来 可以 能 得 一个 个 到 已
"""

NEGATIONS = """
    not no never don't doesn't didn't isn't aren't wasn't can't cannot won't shouldn't mustn't dont avoid stop
    no_longer nobody none refrain_from
    不 不要 别 勿 不能 不得 不许 不准 不再 不可以 没有 没 避免 切勿 禁止 严禁
"""

# What follows one of these is the alternative that the statement rejects.
CONTRASTS = "instead_of rather_than in_place_of 而不是 而非"

# Linking words, which say how the next words relate to the rest, keyed by the name of the relation.
LINKS = {
    "is": "is are was were be equals defaults_to set_to called named 是 为 设为 设置为 叫",
    "use": """
        use uses using used prefer prefers preferred with via go_with stick_to stick_with favor favour rather
        runs_on run_on built_on written_in switch_to switched_to 用 使用 采用 改用 喜欢 偏好 优先 基于 通过
    """,
    "at": """
        lives_in live_in lives_under live_under lives_at located_in stored_in kept_in defined_in go_in goes_in
        belong_in belongs_in listens_on listen_on listening_on served_on hosted_on hosted_in 位于 放在 存放在 监听
        运行在 跑在 保存在 is_in are_in found_in found_under 存储在 部署在 部署到 托管在 发送到 上报到
    """,
    "in": "in on at under inside within by 在 由",
    "to": "to into onto 向 往",
    "from": "from 从",
    "through": "through go_through goes_through",
    "for": "for 对于 用于",
    "when": "when whenever if while unless during 如果",
    "before": "before prior_to ahead_of until",
    "after": "after once following",
    "over": "over than",
    "because": "because since so_that otherwise due_to 因为 否则 以免",
}

# Each line is one concept, named by its first word.
SYNONYMS = """
    run execute invoke launch 运行 执行 跑
    test test_suite 测试
    lint linter 代码检查
    commit 提交
    push 推送 推
    merge 合并
    deploy deployment ship 部署 上线
    release publish 发布
    build built compile 构建 编译
    install installation 安装
    delete remove erase 删除 删掉 删
    change edit modify touch alter modification 修改 改动 改 编辑
    update refresh 更新
    answer reply respond response 回答 回复
    summary summarise summarize 总结
    short brief concise terse 简洁 简短
    manage management manager 管理
    need require required mandatory necessary compulsory 必需 必填
    allow permit ok okay fine 允许
    enable on_by_default turn_on turned_on switch_on switched_on activate 启用 开启 打开
    include 包含 包括
    support 支持
    pass succeed green
    safe 安全
    ask check_with confirm_with 问 询问
    directory folder dir 目录 文件夹
    dependency dep package 依赖 依赖包 包
    database db 数据库
    config configuration settings 配置
    doc documentation 文档
    repository repo codebase 仓库
    pr pull_request merge_request
    indent indentation 缩进
    max maximum at_most up_to limit limited capped cap 最多 最大 上限
    min minimum at_least 至少 最少 最小
    timeout time_out times_out 超时
    manual manually by_hand hand 手动 手工
    environment env 环境
    variable var 变量
    production prod 生产
    postgresql postgres
    kubernetes k8s
    go golang
    send sent forward 发送
    data information 数据
    id identifier
    email mail e-mail 邮件
    image picture 图片
    explain explanation 解释
    write written 写 编写
    serial serially sequential sequentially 串行
    parallel concurrently 并行
    approve approval 审批 批准
    user 用户
    frontend 前端
    backend 后端
    github_actions
    gitlab_ci
    owner owned_by maintained_by maintainer 负责人
    javascript js
    typescript ts
    node nodejs node.js
    app application 应用
    auth authentication
    secret credential 密钥
    store save keep put place 保持 保存 存储 存放 放
    comment 注释
    branch 分支
    port 端口
    version 版本
    default 默认
    log 日志
    code 代码
    only 只 仅 只能
    without 不带
    chinese mandarin 中文 汉语
    english 英文 英语
    japanese 日文 日语
    tab 制表符
    space 空格
    single 单
    double 双
    second sec 秒
    minute 分钟
    hour 小时
    day 天
    long detailed verbose thorough lengthy 详细
    casual informal
    sync synchronous synchronously 同步
    async asynchronous asynchronously 异步
    automatic automatically 自动
    monday 周一 星期一
    tuesday 周二 星期二
    wednesday 周三 星期三
    thursday 周四 星期四
    friday 周五 星期五
    1 one
    2 two 两
    3 three
    4 four
    5 five
    10 ten
"""

# Chinese words that must not be split, although one of their characters is also a grammar word.
COMPOUNDS = """
    调用 引用 复用 用例 级别 类别 区别 别名 不同 行为 存在 在线 主要 重要 请求 上游 下游 上传 下载 线上 线下 上午
    下午 下限 中间 功能 性能 会话 路由 先后
"""

# Each line is a concept, followed by the words that negate it.
ANTONYMS = """
    enable disable turn_off turned_off switch_off switched_off deactivate off 禁用 关闭 关掉 停用
    allow forbid forbidden prohibit ban disallow deny
    need optional unnecessary 可选 无需 不必
    include exclude omit 排除
    support unsupported
    safe unsafe
    run skip 跳过
    stable unstable
    mutable immutable
    sensitive insensitive
"""

# Each line names products of which a project picks one for a given purpose. There are always more than these.
PRODUCTS = """
    npm pnpm yarn bun
    pip uv poetry pipenv conda pdm
    postgresql mysql sqlite mariadb mongodb oracle dynamodb
    redis memcached
    kafka rabbitmq sqs nats
    pytest unittest nose
    jest vitest mocha
    playwright cypress selenium
    black ruff flake8 pylint yapf
    eslint biome
    mypy pyright
    webpack vite rollup esbuild
    maven gradle bazel
    react vue angular svelte
    django flask fastapi
    requests httpx aiohttp
    docker podman
    nginx apache caddy
    aws gcp azure
    github_actions gitlab_ci jenkins circleci travis buildkite
    github gitlab bitbucket
"""

# The same for conventions. These lines are complete, so a word from elsewhere, such as S3, never replaces UTC.
CONVENTIONS = """
    javascript typescript
    python java rust go ruby kotlin swift scala php elixir c# c++
    rest graphql grpc
    json yaml toml xml csv
    markdown asciidoc restructuredtext
    tab space
    single double
    camelcase snake_case kebab-case pascalcase
    lf crlf
    utc local
    parallel serial
    rebase squash merge
    main master develop trunk
    chinese english japanese french german spanish
    short long
    formal casual
    sync async
    manual automatic
    public private
    true false
    absolute relative
    ascending descending
    uppercase lowercase
    dark light
    british american
    second minute hour day week month millisecond
    hourly daily nightly weekly monthly
    cent dollar
    monday tuesday wednesday thursday friday saturday sunday
"""

ALTERNATIVES = PRODUCTS + CONVENTIONS

# A thing has one of each of these, so a second value replaces the first.
ATTRIBUTES = """
    default port version timeout max min name owner maintainer region branch url host address database language format
    encoding timezone manager framework runner formatter prefix level license entry size length image directory lead
"""

# A thing can have many of each of these, so a second value adds to the first.
MULTI_VALUED_VERBS = "support include accept expose allow ignore depend contain has have import handle install offer"

# A project has one way to do each of these.
PROJECT_TASKS = "test build deploy lint format install release start manage generate"

# These are done to a thing in one place: "logs are sent to X".
PLACEMENT_VERBS = "store write manage send track host configure define deploy post report export"

# Asymmetric relations: if one thing does this to another, the reverse is false.
ASYMMETRIC_RELATIONS = "override precedence priority replace supersede win beat faster slower depend inherit"

# Each pair names opposite directions. Their embeddings are close, but one is never a rewording of the other.
DIRECTIONS = "read/write read/send import/export upload/download send/receive push/pull encrypt/decrypt produce/consume"

# Words that add no meaning to the word that they accompany: "run the tests", "the main branch".
LIGHT = """
    run code file directory branch command tool change make write store set work manager manage version new
    add user port have has give provide
"""

# Words that add little meaning, but enough that the embedding has to agree: "monetary amounts", "weight values".
VAGUE = "amount value item entry content object find record"
