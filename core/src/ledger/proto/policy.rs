//! Policies and principals.

messages! {
    struct ApplicationPolicy<'a> {
    } oneof form: ApplicationPolicyForm<'a> {
        1 Signature(SignaturePolicy<'a>),
        2 Path(&'a str),
    }
    struct SignaturePolicy<'a> {
        1 version: i32,
        2 rule: Option<Rule>,
        3 principals: Vec<PrincipalMessage<'a>>,
    }
    struct Rule {
    } oneof form: RuleForm {
        1 SignedBy(i32),
        2 OutOf(OutOf),
    }
    struct OutOf {
        1 n: i32,
        2 rules: Vec<Rule>,
    }
    struct ImplicitMetaPolicy<'a> {
        1 sub_policy: &'a str,
        2 rule: i32,
    }
    struct PrincipalMessage<'a> {
        1 classification: i32,
        2 principal: &'a [u8],
    }
    struct RolePrincipal<'a> {
        1 msp_id: &'a str,
        2 role: i32,
    }
    struct UnitPrincipal<'a> {
        1 msp_id: &'a str,
        2 unit: &'a str,
        3 certifiers_identifier: &'a [u8],
    }
    struct AnonymityPrincipal {
        1 anonymity: i32,
    }
    struct CombinedPrincipal<'a> {
        1 principals: Vec<PrincipalMessage<'a>>,
    }
}
