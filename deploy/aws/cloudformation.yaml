AWSTemplateFormatVersion: '2010-09-09'
Description: The IAM role and the interruption queue of poolwright, for one EKS cluster.

Parameters:
  ClusterName:
    Type: String
    Description: The EKS cluster, as given to --cluster-name.
    AllowedPattern: '[A-Za-z0-9][A-Za-z0-9_-]{0,68}'
  NodeRoleArn:
    Type: String
    Description: The role in the instance profile that templates name. The operator can pass no other.
    AllowedPattern: 'arn:[a-z-]+:iam::[0-9]{12}:role/[A-Za-z0-9+=,.@_/-]+'
  Namespace:
    Type: String
    Default: poolwright
    Description: Where the chart is installed.
  OidcProvider:
    Type: String
    Default: ''
    Description: For IRSA, the cluster's OIDC issuer without https://. Leave it empty for Pod Identity.

Conditions:
  UsesPodIdentity: { 'Fn::Equals': [{ Ref: OidcProvider }, ''] }

Resources:
  Policy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Sid: Describe
            Effect: Allow
            Action:
              - ec2:DescribeImages
              - ec2:DescribeInstances
              - ec2:DescribeInstanceTypeOfferings
              - ec2:DescribeInstanceTypes
              - ec2:DescribeLaunchTemplates
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSpotPriceHistory
              - ec2:DescribeSubnets
            Resource: '*'
            Condition:
              StringEquals: { 'aws:RequestedRegion': { Ref: 'AWS::Region' } }
          - Sid: LaunchFrom
            Effect: Allow
            Action: ['ec2:CreateFleet', 'ec2:RunInstances']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}::image/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:*:security-group/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:*:subnet/*
          - Sid: LaunchFromOwnTemplates
            Effect: Allow
            Action: ['ec2:CreateFleet', 'ec2:RunInstances']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringEquals: { 'aws:ResourceTag/poolwright.dev/cluster': { Ref: ClusterName } }
          - Sid: CreateOnlyWithOurTag
            Effect: Allow
            Action: ['ec2:CreateFleet', 'ec2:CreateLaunchTemplate', 'ec2:RunInstances']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:fleet/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
            Condition:
              StringEquals: { 'aws:RequestTag/poolwright.dev/cluster': { Ref: ClusterName } }
          - Sid: TagAtCreation
            Effect: Allow
            Action: ['ec2:CreateTags']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:fleet/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
            Condition:
              StringEquals:
                aws:RequestTag/poolwright.dev/cluster: { Ref: ClusterName }
                ec2:CreateAction: [CreateFleet, CreateLaunchTemplate, RunInstances]
          - Sid: RetagOwnInstances
            Effect: Allow
            Action: ['ec2:CreateTags']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
            Condition:
              StringEquals: { 'aws:ResourceTag/poolwright.dev/cluster': { Ref: ClusterName } }
              StringEqualsIfExists: { 'aws:RequestTag/poolwright.dev/cluster': { Ref: ClusterName } }
          - Sid: EndOrReleaseOwn
            Effect: Allow
            Action: ['ec2:DeleteLaunchTemplate', 'ec2:DeleteTags', 'ec2:TerminateInstances']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringEquals: { 'aws:ResourceTag/poolwright.dev/cluster': { Ref: ClusterName } }
          - Sid: PassNodeRole
            Effect: Allow
            Action: ['iam:PassRole']
            Resource: { Ref: NodeRoleArn }
            Condition:
              StringEquals: { 'iam:PassedToService': [ec2.amazonaws.com, ec2.amazonaws.com.cn] }
          - Sid: ReadImageReleases
            Effect: Allow
            Action: ['ssm:GetParameter']
            Resource:
              Fn::Sub: arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/*
          - Sid: ReadPrices
            Effect: Allow
            Action: ['pricing:GetProducts']
            Resource: '*'
          - Sid: ReadCluster
            Effect: Allow
            Action: ['eks:DescribeCluster']
            Resource:
              Fn::Sub: arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
          - Sid: ReadNotices
            Effect: Allow
            Action: ['sqs:DeleteMessage', 'sqs:GetQueueUrl', 'sqs:ReceiveMessage']
            Resource: { 'Fn::GetAtt': [Queue, Arn] }

  Role:
    Type: AWS::IAM::Role
    Properties:
      ManagedPolicyArns: [{ Ref: Policy }]
      AssumeRolePolicyDocument:
        Fn::If:
          - UsesPodIdentity
          - Version: '2012-10-17'
            Statement:
              - Effect: Allow
                Principal: { Service: pods.eks.amazonaws.com }
                Action: ['sts:AssumeRole', 'sts:TagSession']
                Condition:
                  StringEquals:
                    aws:RequestTag/eks-cluster-name: { Ref: ClusterName }
                    aws:RequestTag/kubernetes-namespace: { Ref: Namespace }
                    aws:RequestTag/kubernetes-service-account: poolwright
          # As text, because a parameter cannot otherwise be part of a key.
          - Fn::Sub: |
              {"Version": "2012-10-17", "Statement": [{
                "Effect": "Allow",
                "Principal": {"Federated": "arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/${OidcProvider}"},
                "Action": "sts:AssumeRoleWithWebIdentity",
                "Condition": {"StringEquals": {
                  "${OidcProvider}:aud": "sts.amazonaws.com",
                  "${OidcProvider}:sub": "system:serviceaccount:${Namespace}:poolwright"}}}]}

  PodIdentity:
    Type: AWS::EKS::PodIdentityAssociation
    Condition: UsesPodIdentity
    Properties:
      ClusterName: { Ref: ClusterName }
      Namespace: { Ref: Namespace }
      ServiceAccount: poolwright
      RoleArn: { 'Fn::GetAtt': [Role, Arn] }

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName:
        Fn::Sub: poolwright-${ClusterName}
      # Maintenance is announced days ahead and only once, so a notice must outlast an outage of the operator.
      MessageRetentionPeriod: 86400
      SqsManagedSseEnabled: true

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [{ Ref: Queue }]
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sqs:SendMessage
            Resource: { 'Fn::GetAtt': [Queue, Arn] }
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - Fn::GetAtt: [SpotRule, Arn]
                  - Fn::GetAtt: [StateRule, Arn]
                  - Fn::GetAtt: [MaintenanceRule, Arn]
          - Effect: Deny
            Principal: '*'
            Action: sqs:*
            Resource: { 'Fn::GetAtt': [Queue, Arn] }
            Condition:
              Bool: { 'aws:SecureTransport': false }

  SpotRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Spot Instance Interruption Warning]
      Targets: [{ Id: queue, Arn: { 'Fn::GetAtt': [Queue, Arn] } }]

  StateRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Instance State-change Notification]
        detail: { state: [stopping, stopped, shutting-down, terminated] }
      Targets: [{ Id: queue, Arn: { 'Fn::GetAtt': [Queue, Arn] } }]

  MaintenanceRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail: { service: [EC2], eventTypeCategory: [scheduledChange] }
      Targets: [{ Id: queue, Arn: { 'Fn::GetAtt': [Queue, Arn] } }]

Outputs:
  RoleArn:
    Description: For IRSA, the chart's aws.roleArn.
    Value: { 'Fn::GetAtt': [Role, Arn] }
  PolicyArn:
    Description: The operator's permissions, for whoever runs poolwright doctor or release.
    Value: { Ref: Policy }
  QueueName:
    Description: The chart's aws.interruptionQueue.
    Value: { 'Fn::GetAtt': [Queue, QueueName] }
