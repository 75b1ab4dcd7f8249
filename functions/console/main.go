// Command api is the Lambda function behind the REST API.
package main

import "evalgate/pkg/cloud"

func main() { cloud.Start(cloud.Console) }
